template <class Result, class Function, class... T>
void map(Elements<Result> out, int64_t count, Function function, Elements<T>... operands) {
  FOR_EACH(i, count) out.data[out.offset(i)] = function(operands[i]...);
}

inline void count_up(int64_t* out, int64_t count) { FOR_EACH(i, count) out[i] = i; }
