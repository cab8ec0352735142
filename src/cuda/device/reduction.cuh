// x [outputs, terms] gives out [outputs, parts].
template <class T, class Total, class Combine>
void reduce(T* out, Elements<T> x, ReductionSplit split, Total identity, Combine combine) {
  for (Share share(split); share.has_turn(); share.next_turn()) {
    const int64_t start = share.output() * split.terms;
    Total total = identity;
    for (int64_t term = share.first_term(); term < split.terms; term += share.term_step())
      total = combine(total, x[start + term]);
    total = share.combine(total, combine);
    if (share.leads()) out[share.place()] = T(total);
  }
}

// The lines along the middle axis of [outer, length, inner].
struct Lines {
  int64_t at(int64_t line, int64_t step) const {
    return (line / inner * length + (reverse ? length - 1 - step : step)) * inner + line % inner;
  }

  int64_t count, length, inner, reverse;
};

// The totals [chunks, lines] of the first chunks of each line, which are whole.
template <class T, class Combine>
void total_chunks(T* totals, int64_t count, Elements<T> x, Lines lines, int64_t chunk, Combine combine) {
  FOR_EACH(i, count) {
    const int64_t line = i % lines.count, first = i / lines.count * chunk;
    decltype(combine(T(), T())) total = x[lines.at(line, first)];
    for (int64_t step = first + 1; step < first + chunk; ++step) total = combine(total, x[lines.at(line, step)]);
    totals[i] = T(total);
  }
}

// `before` has the running totals of the chunks.
template <class T, class Combine>
void scan_chunks(T* out, int64_t count, Elements<T> x, Lines lines, int64_t chunk, Elements<T> before,
                 Combine combine) {
  FOR_EACH(i, count) {
    const int64_t line = i % lines.count, first = i / lines.count * chunk;
    decltype(combine(T(), T())) total = first > 0 ? before[i - lines.count] : T();
    for (int64_t step = first; step < first + chunk && step < lines.length; ++step) {
      const int64_t place = lines.at(line, step);
      total = step > 0 ? combine(total, x[place]) : x[place];
      out[place] = T(total);
    }
  }
}

template <class T>
void recur(T* out, Elements<T> a, Elements<T> b, Lines lines) {
  const Lines factors = {lines.count, lines.length - 1, lines.inner, lines.reverse};
  FOR_EACH(line, lines.count) {
    T value = out[lines.at(line, 0)] = b[lines.at(line, 0)];
    for (int64_t step = 1; step < lines.length; ++step)
      out[lines.at(line, step)] = value = a[factors.at(line, step - 1)] * value + b[lines.at(line, step)];
  }
}

// Unsigned numbers in the order of the values, where NaN is the largest and -0 equals 0.
inline uint64_t sort_key(int64_t x) { return uint64_t(x) ^ 1ULL << 63; }
inline uint64_t sort_key(int32_t x) { return sort_key(int64_t(x)); }
inline uint64_t sort_key(bool x) { return x; }
inline uint64_t sort_key(double x) {
  if (x != x) return ~0ULL;
  const uint64_t bits = with_bits_of<uint64_t>(x == 0 ? 0.0 : x);
  return x < 0 ? ~bits : bits | 1ULL << 63;
}

// An element's rank is the count of those in its row that go before it. A descending sort has all bits set in `flip`.
template <class T>
void sort_by_counting(int64_t* order, int64_t count, Elements<T> x, int64_t length, int64_t flip) {
  FOR_EACH(i, count) {
    const int64_t start = i - i % length;
    const uint64_t key = sort_key(x[i]) ^ flip;
    int64_t rank = 0;
    for (int64_t j = start; j < start + length; ++j) {
      const uint64_t other = sort_key(x[j]) ^ flip;
      rank += other < key || (other == key && j < i);
    }
    order[start + rank] = i - start;
  }
}

template <class T>
void make_sort_keys(int64_t* keys, int64_t count, Elements<T> x, int64_t flip) {
  FOR_EACH(i, count) keys[i] = sort_key(x[i]) ^ flip;
}

template <class T>
void search_sorted(int64_t* out, int64_t count, Elements<T> sorted, Elements<T> values, int64_t length,
                   int64_t searches, int64_t right) {
  FOR_EACH(i, count) {
    const uint64_t key = sort_key(values[i]);
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
      const int64_t middle = (low + high) / 2;
      const uint64_t probe = sort_key(sorted[i / searches * length + middle]);
      if (right ? probe <= key : probe < key) low = middle + 1;
      else high = middle;
    }
    out[i] = low;
  }
}
