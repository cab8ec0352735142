// c [B, m, n] = a [B, m, k] b [B, k, n]. Integers are summed unsigned, where they wrap.
template <class T, class Sum>
void multiply(T* c, int64_t count, Elements<T> a, Elements<T> b, Divisor m, Divisor n, int64_t k, Sum zero) {
  FOR_EACH(i, count) {
    const int64_t row = i / n * k;
    const int64_t column = i / n / m * k * n.value + i % n;
    Sum sum = zero;
    for (int64_t term = 0; term < k; ++term) sum += Sum(a[row + term]) * Sum(b[column + term * n.value]);
    c[i] = T(sum);
  }
}
