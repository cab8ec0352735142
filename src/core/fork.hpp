#pragma once

#include <mutex>

namespace lamina::detail {

// The child of a fork lacks all threads but one, so what the others had locked or half done would stay so. Hence fork
// waits while any of these lives. Threads that work for its owner must not make one, since they would wait for the
// fork.
class ForkDelay {
 public:
  ForkDelay() { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

 private:
  friend class ForkSafeMutex;
  static void begin();
  static void end();
};

// A mutex that delays a fork while it is held.
class ForkSafeMutex {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  std::mutex mutex_;
};

}  // namespace lamina::detail
