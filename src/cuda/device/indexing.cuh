// An operand [B, between, size, inner] and an index [B, listed] give [B, between, listed, inner].
struct Gathering {
  // The element of the operand for one of the result.
  int64_t source(const Elements<int64_t>& index, int64_t element) const {
    const int64_t outer = element / inner / listed;
    const int64_t wanted = index[outer / between * listed.value + element / inner % listed];
    return (outer * size + (wanted < 0 ? 0 : wanted < size ? wanted : size - 1)) * inner.value + element % inner;
  }

  Divisor between, listed, inner;
  int64_t size;
};

template <class T>
void gather(T* out, int64_t count, Elements<T> operand, Elements<int64_t> index, Gathering gathering) {
  FOR_EACH(i, count) out[i] = operand[gathering.source(index, i)];
}

template <class T, class Accumulate>
void scatter(T* out, int64_t count, Elements<T> updates, Elements<int64_t> index, Gathering gathering,
             Accumulate accumulate) {
  FOR_EACH(i, count) accumulate(out + gathering.source(index, i), updates[i]);
}
