// A stand-in for libtorch's CUDA library, so that paac's GPU path runs where there is no GPU.
//
// Its tensors lie in host memory and the CPU's kernels compute them. Like CUDA, it refuses an
// operation on tensors of two devices. It counts waits and launches.
// It shows nothing of cuDNN, streams, drivers or speed.
//
//   STAND_IN_GPUS     How many GPUs there are. The default is 1.
//   STAND_IN_CUDA     The release of CUDA that it claims. The default is 13000.
//   STAND_IN_ERROR    Every operation on the first GPU fails with this message.
//   STAND_IN_MEMORY   A tensor of more than this many bytes does not fit.
//   STAND_IN_COUNTS   A file that gets the counts as JSON when the process ends, and whether
//                     cuBLAS and cuDNN were free to use TF32 in the last operation.

#include <ATen/Context.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <fstream>

namespace {

using at::Device, at::DeviceIndex, at::IValue, at::Tensor, torch::jit::Stack;

long setting(const char *name, long usual) {
  const char *text = std::getenv(name);
  return text ? std::atol(text) : usual;
}

DeviceIndex gpu_count() { return setting("STAND_IN_GPUS", 1); }

struct Counts {
  std::atomic<long> waits, launches;
  std::atomic<bool> cublas_tf32, cudnn_tf32;

  ~Counts() {
    if (const char *file = std::getenv("STAND_IN_COUNTS")) {
      std::ofstream(file) << "{\"waits\": " << waits << ", \"launches\": " << launches
                          << ", \"tf32\": [" << cublas_tf32 << ", " << cudnn_tf32 << "]}\n";
    }
  }
} counts;

// Only this pointer's identity matters: it marks the memory as pinned.
void free_pinned(void *memory) { std::free(memory); }

struct PinnedAllocator : at::Allocator {
  at::DataPtr allocate(size_t bytes) override {
    void *memory = std::malloc(bytes);
    return {memory, memory, free_pinned, at::kCPU};
  }
  void copy_data(void *to, const void *from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

bool is_pinned(const Tensor &tensor) {
  return tensor.storage().data_ptr().get_deleter() == free_pinned;
}

// A tensor that shares another's memory and layout, and claims to be on `device`.
struct Alias : at::TensorImpl {
  Alias(const Tensor &source, Device device)
      : TensorImpl(at::Storage(source.storage()),
                   at::DispatchKeySet(device.is_cpu() ? at::DispatchKey::CPU : at::DispatchKey::CUDA),
                   source.dtype()) {
    device_opt_ = device;
    set_sizes_and_strides(source.sizes(), source.strides(), source.storage_offset());
  }
};

Tensor alias(const Tensor &source, Device device) {
  return at::detail::make_tensor<Alias>(source, device);
}

// Applies `change` to each tensor of an argument or a result.
IValue map_tensors(const IValue &value, const std::function<Tensor(const Tensor &)> &change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList()) return value;
  auto list = value.toList().copy();
  for (size_t index = 0; index < list.size(); index++) {
    list.set(index, map_tensors(list.get(index), change));
  }
  return list;
}

std::vector<Tensor> tensors_of(const Stack &values) {
  std::vector<Tensor> tensors;
  for (auto &value : values) {
    map_tensors(value, [&](const Tensor &tensor) { return tensors.emplace_back(tensor); });
  }
  return tensors;
}

// An operation's place: its tensors' one device, or else the device that it is told to use.
Device device_of(const c10::OperatorHandle &operation, const Stack &arguments, bool is_copy) {
  std::optional<Device> found;
  for (auto &tensor : tensors_of(arguments)) {
    if (tensor.is_cpu() && (is_copy || tensor.dim() == 0)) continue;
    TORCH_CHECK(is_copy || !found || *found == tensor.device(),
                "Expected all tensors to be on the same device, but ", operation.schema().name(),
                " got ", *found, " and ", tensor.device());
    found = tensor.device();
  }
  for (auto &argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_cuda()) found = argument.toDevice();
  }
  return {at::kCUDA, std::max<DeviceIndex>(found->index(), 0)};
}

// The kernel of every operation on the stand-in.
void run(const c10::OperatorHandle &operation, Stack *stack) {
  auto &schema = operation.schema();
  Stack given = torch::jit::pop(*stack, schema.arguments().size());
  bool is_into = schema.name() == "aten::copy_", is_copy = is_into || schema.name() == "aten::_to_copy";
  Device gpu = device_of(operation, given, is_copy), target = gpu;
  const char *error = std::getenv("STAND_IN_ERROR");
  TORCH_CHECK(!error || gpu.index() != 0, error);
  TORCH_CHECK(gpu.index() < gpu_count(), "CUDA error: invalid device ordinal");

  Stack on_cpu;
  std::map<at::TensorImpl *, Tensor> originals;
  for (auto &argument : given) {
    if (argument.isDevice() && argument.toDevice().is_cpu()) target = at::kCPU;
    on_cpu.push_back(argument.isDevice() ? Device(at::kCPU) : map_tensors(argument, [&](auto &tensor) {
      Tensor ours = tensor.is_cpu() ? tensor : alias(tensor, at::kCPU);
      originals[ours.unsafeGetTensorImpl()] = tensor;
      return ours;
    }));
  }
  Stack results = on_cpu;
  {
    at::AutoDispatchBelowADInplaceOrView below_autograd;
    operation.callBoxed(results);
  }

  bool waits = schema.name() == "aten::_local_scalar_dense" || schema.name() == "aten::nonzero";
  if (is_copy) {
    auto &source = given[is_into].toTensor();
    bool is_download = is_into ? given[0].toTensor().is_cpu() : target.is_cpu();
    bool may_go_on = given[*schema.argumentIndexWithName("non_blocking")].toBool();
    waits = is_download || (source.is_cpu() && !(may_go_on && is_pinned(source)));
  }
  counts.waits += waits;
  counts.cublas_tf32 = at::globalContext().allowTF32CuBLAS();
  counts.cudnn_tf32 = at::globalContext().allowTF32CuDNN();

  auto inputs = tensors_of(on_cpu), outputs = tensors_of(results);
  auto is_new = [&](auto &output) {
    return std::none_of(inputs.begin(), inputs.end(), [&](auto &it) { return it.is_alias_of(output); });
  };
  bool is_allocation = schema.name().find("empty") != std::string::npos;
  counts.launches +=
      !is_allocation && (schema.is_mutable() || std::any_of(outputs.begin(), outputs.end(), is_new));

  for (auto &result : results) {
    stack->push_back(map_tensors(result, [&](const Tensor &tensor) {
      auto original = originals.find(tensor.unsafeGetTensorImpl());
      if (original != originals.end()) return original->second;
      TORCH_CHECK(long(tensor.nbytes()) <= setting("STAND_IN_MEMORY", LONG_MAX), "CUDA out of memory");
      return alias(tensor, target);
    }));
  }
}

struct CUDAHooks : at::CUDAHooksInterface {
  explicit CUDAHooks(at::CUDAHooksArgs) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return hasCUDA(); }
  bool hasCUDA() const override { return gpu_count() > 0; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  DeviceIndex deviceCount() const override { return gpu_count(); }
  int getNumGPUs() const override { return gpu_count(); }
  long versionCUDART() const override { return setting("STAND_IN_CUDA", 13000); }
  at::Allocator *getPinnedMemoryAllocator() const override {
    static PinnedAllocator allocator;
    return &allocator;
  }
};

struct Guard : c10::impl::NoOpDeviceGuardImpl<at::kCUDA> {
  DeviceIndex deviceCount() const noexcept override { return gpu_count(); }
  c10::Stream getStream(Device device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
};

C10_REGISTER_GUARD_IMPL(CUDA, Guard);

// Autograd must see through the composite operations, so those keep their kernels.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  auto &dispatcher = c10::Dispatcher::singleton();
  for (auto &name : dispatcher.getAllOpNames()) {
    auto operation = dispatcher.findSchema(name);
    if (name.getNamespace() != "aten" || !operation ||
        operation->hasKernelForDispatchKey(at::DispatchKey::CompositeImplicitAutograd)) {
      continue;
    }
    library.impl(toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<run>());
  }
}

}  // namespace

namespace at {
REGISTER_CUDA_HOOKS(CUDAHooks)
}
