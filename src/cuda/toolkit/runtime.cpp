// The driver's calls of the CUDA runtime.
#include <utility>

#include "src/cuda/toolkit/cuda_driver.hpp"

namespace lamina::detail::gpu {
namespace {

int count_devices(std::string& reason) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  int version = 0;  // It tells a missing driver from an old one, which give the same error.
  cudaDriverGetVersion(&version);
  if (version == 0) reason = "this machine has no NVIDIA driver";
  else reason = cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
  return 0;
}

}  // namespace

class CudaDriver::LoadedLibrary final : public Library {
 public:
  LoadedLibrary(const CudaDriver& driver, std::string image) : driver_(driver), image_(std::move(image)) {
    const Current current(driver_.index_);
    driver_.require(cudaLibraryLoadData(&library_, image_.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
                    "load a kernel");
  }
  LoadedLibrary(const LoadedLibrary&) = delete;
  LoadedLibrary& operator=(const LoadedLibrary&) = delete;
  ~LoadedLibrary() override {
    const Current current(driver_.index_);
    if (cudaStreamSynchronize(driver_.stream_) == cudaSuccess) cudaLibraryUnload(library_);
  }

  const void* kernel(const std::string& name) const override {
    const Current current(driver_.index_);
    cudaKernel_t found = nullptr;
    driver_.require(cudaLibraryGetKernel(&found, library_, name.c_str()), "find a kernel");
    return found;
  }

 private:
  const CudaDriver& driver_;
  std::string image_;  // Loading may be lazy.
  cudaLibrary_t library_ = nullptr;
};

CudaDriver::CudaDriver(int index, Toolkit::Fail fail_with) : index_(index), fail_(fail_with) {
  open_context();
  const Current current(index_);
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    require(cudaDeviceGetAttribute(&value, which, index_), "start");
    return value;
  };
  architecture_ = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  if (attribute(cudaDevAttrMemoryPoolsSupported) == 0) fail("start", "it has no stream-ordered memory pools");
  require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "make a stream");

  // A pool of our own, so that the program's default pool keeps its settings.
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = index_;
  require(cudaMemPoolCreate(&pool_, &properties), "make a memory pool");
  bound_pool();
}

// When the stream is next waited for, the pool gives back what it holds beyond a threshold. That counts the memory in
// use too, so it must follow it: a fixed one would keep nothing for a large program, or all for a small one.
void CudaDriver::bound_pool() {
  constexpr std::uint64_t always_kept = std::uint64_t{1} << 30;
  std::uint64_t threshold = 2 * used_bytes_ + always_kept;
  require(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold), "bound its memory pool");
}

void CudaDriver::fail(const std::string& action, const std::string& cause) const {
  cudaGetLastError();  // Or CUB would report it again.
  fail_("cuda:" + std::to_string(index_) + " cannot " + action + ": " + cause);
}

void CudaDriver::require(cudaError_t status, const char* action) const {
  if (status != cudaSuccess) fail(action, cudaGetErrorString(status));
}

void* CudaDriver::allocate(std::size_t bytes) {
  const Current current(index_);
  void* memory = nullptr;
  cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_, stream_);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    synchronize();
    require(cudaMemPoolTrimTo(pool_, 0), "trim its memory pool");
    status = cudaMallocFromPoolAsync(&memory, bytes, pool_, stream_);
  }
  if (status != cudaSuccess) fail("allocate " + std::to_string(bytes) + " bytes", cudaGetErrorString(status));
  used_bytes_ += bytes;
  return memory;
}

// It fails when a static tensor outlives the runtime, which is harmless.
void CudaDriver::release(void* memory, std::size_t bytes) noexcept {
  used_bytes_ -= bytes;
  const Current current(index_);
  cudaFreeAsync(memory, stream_);
}

// The host's memory is pageable, so only waiting tells that the copy is done with it.
void CudaDriver::copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  const Current current(index_);
  require(cudaMemcpyAsync(to, from, bytes, kind, stream_), "copy memory");
  synchronize();
}

void CudaDriver::upload(void* memory, const void* host, std::size_t bytes) {
  copy(memory, host, bytes, cudaMemcpyHostToDevice);
}

void CudaDriver::download(void* host, const void* memory, std::size_t bytes) {
  copy(host, memory, bytes, cudaMemcpyDeviceToHost);
}

void CudaDriver::synchronize() {
  const Current current(index_);
  bound_pool();
  require(cudaStreamSynchronize(stream_), "finish its work");
}

std::string CudaDriver::compile(const std::string& source) const {
  Compilation compiled = compile_for(architecture_, source);
  if (compiled.image.empty()) fail("compile a kernel", compiled.log);
  return std::move(compiled.image);
}

std::unique_ptr<const Library> CudaDriver::load(std::string image) {
  return std::make_unique<LoadedLibrary>(*this, std::move(image));
}

void CudaDriver::launch(const void* kernel, std::int64_t blocks, std::int64_t threads, void** host_arguments) {
  const Current current(index_);
  require(cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(blocks)), dim3(static_cast<unsigned>(threads)),
                           host_arguments, 0, stream_),
          "launch a kernel");
}

void CudaDriver::sort_pairs(const std::uint64_t* keys, std::uint64_t* sorted_keys, const std::int64_t* values,
                            std::int64_t* sorted_values, std::int64_t count, int bits) {
  const Current current(index_);
  std::size_t bytes = 0;
  const auto sort = [&](void* memory) {
    require(radix_sort_pairs(memory, bytes, keys, sorted_keys, values, sorted_values, count, bits, stream_), "sort");
  };
  cudaGetLastError();  // CUB would take an error that the program's own calls have left for one of the sort.
  sort(nullptr);
  sort(scratch(bytes).get());
}

extern "C" [[gnu::visibility("default")]] const Toolkit lamina_cuda_toolkit{
    count_devices,
    [](int index, Toolkit::Fail fail) -> std::unique_ptr<Driver> { return std::make_unique<CudaDriver>(index, fail); }};

}  // namespace lamina::detail::gpu
