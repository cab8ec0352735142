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
    return (line / inner * length + (reverse ? length - 1 - step : step)) * inner.value + line % inner;
  }

  int64_t count, length, reverse;
  Divisor inner;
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

// A line whose value goes from step to step as y = factor y + term, in float64. It is cut into chunks, so that a thread
// can run each: one launch sums up what each chunk does, the next finds the value before each, and the last runs them.
template <class T>
struct Chain {
  double factor(int64_t line, int64_t step) const {
    if (is_product) return values[lines.at(line, step)];
    return factors[Lines{lines.count, lines.length - 1, lines.reverse, lines.inner}.at(line, step - 1)];
  }
  double advance(double y, int64_t line, int64_t step) const {
    if (step == 0) return values[lines.at(line, 0)];
    return is_product ? y * factor(line, step) : factor(line, step) * y + values[lines.at(line, step)];
  }

  const Elements<T>&factors, &values;
  const Lines& lines;
  bool is_product;
};

// A chunk takes y to mantissa 2^exponent y + sum. Its own product could overflow where the running one does not, so
// the exponent is held apart. On the way it has been from `lowest` to `highest`.
struct ChunkEffect {
  double mantissa, exponent, lowest, highest, sum;
};

inline bool is_ordinary(double x) { return x != 0 && x - x == 0; }

// It leaves out the first chunk of each line and the last.
template <class T>
void sum_up_chunks(double* effects, int64_t count, Elements<T> factors, Elements<T> values, Lines lines, int64_t chunk,
                   int64_t is_product) {
  const Chain<T> chain = {factors, values, lines, is_product != 0};
  FOR_EACH(i, count) {
    const int64_t line = i % lines.count, first = (i / lines.count + 1) * chunk;
    ChunkEffect effect = {1, 0, 0, 0, 0};
    for (int64_t step = first; step < first + chunk; ++step) {
      int own = 0, carried = 0;
      effect.mantissa = frexp(effect.mantissa * frexp(chain.factor(line, step), &own), &carried);
      if (is_ordinary(effect.mantissa)) effect.exponent += own + carried;
      effect.lowest = fmin(effect.lowest, effect.exponent);
      effect.highest = fmax(effect.highest, effect.exponent);
      if (!is_product) effect.sum = chain.advance(effect.sum, line, step);
    }
    ((ChunkEffect*)effects)[i] = effect;
  }
}

// `ends` gets the value after each chunk but the last. Where that would overflow or underflow within a chunk, the chunk
// is run step by step, so that an infinity or a zero stays one as on the CPU.
template <class T>
void link_chunks(double* ends, int64_t count, const double* effects, Elements<T> factors, Elements<T> values,
                 Lines lines, int64_t chunk, int64_t is_product) {
  const Chain<T> chain = {factors, values, lines, is_product != 0};
  const auto jump = [&](double& y, const ChunkEffect& effect) {
    double next = y * effect.mantissa;
    if (is_ordinary(y)) {
      int own = 0;
      const double mantissa = frexp(y, &own);
      const bool underflows = is_product && own + effect.lowest < -1020 && own + effect.highest > -1020;
      if (own + effect.highest > 1022 || underflows) return false;
      next = ldexp(mantissa * effect.mantissa, int(fmax(own + effect.exponent, -2000.0)));
    }
    if (!is_product && y == y && effect.sum - effect.sum != 0) return false;
    y = is_product ? next : next + effect.sum;
    return true;
  };
  FOR_EACH(line, lines.count) {
    double y = 0;
    for (int64_t i = line, first = 0; i < count; i += lines.count, first += chunk) {
      if (first == 0 || !jump(y, ((const ChunkEffect*)effects)[i - lines.count]))
        for (int64_t step = first; step < first + chunk; ++step) y = chain.advance(y, line, step);
      ends[i] = y;
    }
  }
}

template <class T>
void run_chunks(T* out, int64_t count, const double* ends, Elements<T> factors, Elements<T> values, Lines lines,
                int64_t chunk, int64_t is_product) {
  const Chain<T> chain = {factors, values, lines, is_product != 0};
  FOR_EACH(i, count) {
    const int64_t line = i % lines.count, first = i / lines.count * chunk;
    double y = first > 0 ? ends[i - lines.count] : 0;
    for (int64_t step = first; step < first + chunk && step < lines.length; ++step)
      out[lines.at(line, step)] = T(y = chain.advance(y, line, step));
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
