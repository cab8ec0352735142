#pragma once

// What the emulated grid and a kernel that is built for the host know of each other.

struct ThreadContext {
  struct Index {
    unsigned x;
  };

  Index thread, block, block_size, grid_size;
  void (*barrier)();
};

struct HostParameter {
  unsigned bytes;
  bool starts_with_pointer;
};

struct HostKernel {
  // The arguments lie one after another.
  void (*run)(const ThreadContext* context, const char* arguments);
  const HostParameter* parameters;
  unsigned parameter_count;
};
