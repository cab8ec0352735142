// slot[0] is the lowest of check << 48 | element over all failures, and the values for its message follow.
inline void find_failure(int64_t* slot, int64_t check, Elements<bool> ok, int64_t count) {
  FOR_EACH(i, count) {
    const int64_t failure = check << 48 | i;
    if (!ok[i] && failure < *(volatile int64_t*)slot) atomicMin(slot, failure);
  }
}

template <class T>
void keep_failing_value(int64_t* slot, int64_t check, int64_t position, Elements<T> values) {
  if (thread_number() == 0 && *slot >> 48 == check) *(T*)(slot + position) = values[*slot & ((1LL << 48) - 1)];
}
