//===- VulkanDevice.c - Chooses a device, and allocates on it -------------===//

#include "Vulkan.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { kMaxDevices = 32, kMaxFamilies = 16, kLeastSubgroup = 4 };

typedef struct Allocation {
  struct Allocation *next;
  Buffer buffer;
  Address address;
  size_t bytes;
} Allocation;

Vulkan vk;
/// Guards these, and the device's one queue.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static Allocation *allocations;

#define NAME(name) "vk" #name,
static const char *const kNames[] = {FUNCTIONS(NAME) NULL};

BQRTStatus requireSuccess(VkResult result, const char *action) {
  if (result == VK_SUCCESS)
    return BQRT_OK;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    return setError(BQRT_OUT_OF_MEMORY, "Vulkan has no memory to %s", action);
  return setError(BQRT_DEVICE_FAILED, "Vulkan cannot %s: error %d", action,
                  result);
}

//===----------------------------------------------------------------------===//
// The choice of a device
//===----------------------------------------------------------------------===//

typedef struct Features {
  VkPhysicalDeviceFeatures2 core;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
} Features;

static void link(Features *features) {
  features->core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
  features->core.pNext = &features->v11;
  features->v11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
  features->v11.pNext = &features->v12;
  features->v12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
}

/// A SPIR-V module starts with five words, and then with its capabilities.
static bool needsDoubles(void) {
  enum { kHeaderWords = 5, kOpCapability = 2 << 16 | 17, kFloat64 = 10 };
  if (bqrt_gpu_program.numKernels == 0)
    return false;
  const uint32_t *word = bqrt_gpu_program.kernels[0].image;
  for (word += kHeaderWords; word[0] == kOpCapability; word += 2)
    if (word[1] == kFloat64)
      return true;
  return false;
}

/// Returns what `vk.physical` lacks, or null. Fills in the rest of `vk`'s facts
/// about it, and the features to enable.
static const char *examine(Features *wanted) {
  vk.GetPhysicalDeviceProperties(vk.physical, &vk.properties);
  if (vk.properties.apiVersion < VK_API_VERSION_1_2)
    return "Vulkan 1.2";
  VkPhysicalDeviceVulkan12Properties v12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
      .pNext = &v12};
  vk.GetPhysicalDeviceProperties2(
      vk.physical, &(VkPhysicalDeviceProperties2){
                       .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                       .pNext = &v11});
  vk.maxAllocation = v11.maxMemoryAllocationSize;
  if (v11.subgroupSize < kLeastSubgroup ||
      !(v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT))
    return "subgroup shuffles";
  if (!v12.shaderSignedZeroInfNanPreserveFloat16 ||
      !v12.shaderSignedZeroInfNanPreserveFloat32)
    return "shaderSignedZeroInfNanPreserve";
  if (!v12.shaderRoundingModeRTEFloat16)
    return "shaderRoundingModeRTEFloat16";
  if (vk.properties.limits.maxComputeSharedMemorySize <
      bqrt_gpu_program.sharedBytes)
    return "enough workgroup memory";

  Features found = {0};
  link(&found);
  vk.GetPhysicalDeviceFeatures2(vk.physical, &found.core);
#define WANT(group, feature)                                                   \
  if (!(wanted->group.feature = found.group.feature))                          \
  return #feature
  WANT(core.features, shaderInt16);
  WANT(core.features, shaderInt64);
  WANT(v11, storageBuffer16BitAccess);
  WANT(v12, storageBuffer8BitAccess);
  WANT(v12, shaderInt8);
  WANT(v12, shaderFloat16);
  WANT(v12, bufferDeviceAddress);
  if (needsDoubles())
    WANT(core.features, shaderFloat64);

  VkQueueFamilyProperties families[kMaxFamilies];
  uint32_t count = kMaxFamilies;
  vk.GetPhysicalDeviceQueueFamilyProperties(vk.physical, &count, families);
  for (vk.family = 0; vk.family < count; ++vk.family)
    if (families[vk.family].queueFlags & VK_QUEUE_COMPUTE_BIT)
      return NULL;
  return "a compute queue";
}

/// A discrete GPU is better than an integrated one, and that than the rest.
static int rank(VkPhysicalDevice device, Features *wanted) {
  vk.physical = device;
  if (examine(wanted))
    return 0;
  VkPhysicalDeviceType type = vk.properties.deviceType;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? 3
         : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? 2
                                                          : 1;
}

static BQRTStatus choose(Features *wanted) {
  VkPhysicalDevice devices[kMaxDevices];
  uint32_t count = kMaxDevices, best = 0;
  if (vk.EnumeratePhysicalDevices(vk.instance, &count, devices) < 0 || !count)
    return setError(BQRT_NO_DEVICE, "Vulkan finds no device");
  const char *choice = getenv("BQ_VULKAN_DEVICE");
  if (choice) {
    char *end;
    unsigned long number = strtoul(choice, &end, 10);
    if (end == choice || *end || number >= count)
      return setError(BQRT_NO_DEVICE,
                      "BQ_VULKAN_DEVICE is '%s', but the devices are 0 to %u",
                      choice, count - 1);
    best = (uint32_t)number;
  }
  for (uint32_t index = 1; !choice && index < count; ++index)
    if (rank(devices[index], wanted) > rank(devices[best], wanted))
      best = index;
  vk.physical = devices[best];
  const char *missing = examine(wanted);
  return missing ? setError(BQRT_NO_DEVICE, "the Vulkan device '%s' lacks %s",
                            vk.properties.deviceName, missing)
                 : BQRT_OK;
}

static BQRTStatus createDevice(void) {
  Features wanted = {0};
  link(&wanted);
  TRY(choose(&wanted));
  VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = vk.family,
      .queueCount = 1,
      .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &wanted.core,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue};
  TRY(requireSuccess(vk.CreateDevice(vk.physical, &info, NULL, &vk.device),
                     "open the device"));
  vk.GetDeviceQueue(vk.device, vk.family, 0, &vk.queue);
  return BQRT_OK;
}

static BQRTStatus start(void) {
  VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                   .pEngineName = "BlockQuant",
                                   .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  VkResult result = vk.CreateInstance(&info, NULL, &vk.instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    return setError(BQRT_NO_DEVICE, "Vulkan finds no driver");
  TRY(requireSuccess(result, "start"));
  BQRTStatus status = createDevice();
  if (status != BQRT_OK)
    vk.DestroyInstance(vk.instance, NULL);
  return status;
}

BQRTStatus openDevice(int *device) {
  TRY(loadDriver("the Vulkan loader", (const char *[]){"libvulkan.so.1", NULL},
                 kNames, &vk));
  pthread_mutex_lock(&lock);
  BQRTStatus status = users ? BQRT_OK : start();
  if (status == BQRT_OK) {
    ++users;
    *device = 0;
  }
  pthread_mutex_unlock(&lock);
  return status;
}

void retainDevice(int device) {
  pthread_mutex_lock(&lock);
  ++users;
  pthread_mutex_unlock(&lock);
}

void releaseDevice(int device) {
  pthread_mutex_lock(&lock);
  if (--users == 0) {
    vk.DestroyDevice(vk.device, NULL);
    vk.DestroyInstance(vk.instance, NULL);
  }
  pthread_mutex_unlock(&lock);
}

BQRTStatus submit(VkCommandBuffer commands, VkFence fence) {
  VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                       .commandBufferCount = 1,
                       .pCommandBuffers = &commands};
  pthread_mutex_lock(&lock);
  VkResult result = vk.QueueSubmit(vk.queue, 1, &info, fence);
  pthread_mutex_unlock(&lock);
  return requireSuccess(result, "submit its work");
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// Types come in the order of their speed. Returns -1 if none has the flags.
static int findMemoryType(uint32_t allowed, VkMemoryPropertyFlags flags) {
  VkPhysicalDeviceMemoryProperties memory;
  vk.GetPhysicalDeviceMemoryProperties(vk.physical, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
    if (allowed >> type & 1 &&
        (memory.memoryTypes[type].propertyFlags & flags) == flags)
      return (int)type;
  return -1;
}

static uint32_t chooseMemoryType(uint32_t allowed, bool isForHost) {
  // The specification promises the first and the last of these.
  if (!isForHost)
    return (uint32_t)findMemoryType(allowed,
                                    VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  VkMemoryPropertyFlags mapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                 VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  int cached =
      findMemoryType(allowed, mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return (uint32_t)(cached >= 0 ? cached : findMemoryType(allowed, mapped));
}

BQRTStatus createBuffer(Buffer *buffer, size_t bytes, bool isForHost) {
  if (bytes > vk.maxAllocation)
    return setError(BQRT_OUT_OF_MEMORY,
                    "a buffer of %zu bytes is past the limit of the device "
                    "'%s', which is %" PRIu64,
                    bytes, vk.properties.deviceName, vk.maxAllocation);
  VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                             .size = bytes,
                             .usage =
                                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                 VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                 VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  TRY(requireSuccess(vk.CreateBuffer(vk.device, &info, NULL, &buffer->buffer),
                     "create a buffer"));
  VkMemoryRequirements needs;
  vk.GetBufferMemoryRequirements(vk.device, buffer->buffer, &needs);
  VkMemoryAllocateFlagsInfo flags = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo allocation = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .pNext = &flags,
      .allocationSize = needs.size,
      .memoryTypeIndex = chooseMemoryType(needs.memoryTypeBits, isForHost)};
  VkDeviceMemory memory;
  if (vk.AllocateMemory(vk.device, &allocation, NULL, &memory) != VK_SUCCESS)
    return setError(BQRT_OUT_OF_MEMORY,
                    "cannot allocate %zu bytes of device memory", bytes);
  buffer->memory = memory;
  return requireSuccess(
      vk.BindBufferMemory(vk.device, buffer->buffer, memory, 0),
      "give a buffer its memory");
}

void destroyBuffer(const Buffer *buffer) {
  vk.DestroyBuffer(vk.device, buffer->buffer, NULL);
  vk.FreeMemory(vk.device, buffer->memory, NULL);
}

BQRTStatus allocateOnDevice(int device, size_t bytes, Address *address) {
  Allocation *allocation = calloc(1, sizeof *allocation);
  if (!allocation)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate memory on the host");
  BQRTStatus status = createBuffer(&allocation->buffer, bytes, false);
  if (status != BQRT_OK) {
    destroyBuffer(&allocation->buffer);
    free(allocation);
    return status;
  }
  allocation->bytes = bytes;
  *address = allocation->address = vk.GetBufferDeviceAddress(
      vk.device, &(VkBufferDeviceAddressInfo){
                     .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                     .buffer = allocation->buffer.buffer});
  pthread_mutex_lock(&lock);
  allocation->next = allocations;
  allocations = allocation;
  pthread_mutex_unlock(&lock);
  return BQRT_OK;
}

static Allocation **findLink(Address address) {
  Allocation **link = &allocations;
  while (address - (*link)->address >= (*link)->bytes)
    link = &(*link)->next;
  return link;
}

void freeOnDevice(int device, Address address) {
  pthread_mutex_lock(&lock);
  Allocation **link = findLink(address), *allocation = *link;
  *link = allocation->next;
  pthread_mutex_unlock(&lock);
  destroyBuffer(&allocation->buffer);
  free(allocation);
}

VkBuffer findBuffer(Address address, VkDeviceSize *offset) {
  pthread_mutex_lock(&lock);
  const Allocation *allocation = *findLink(address);
  pthread_mutex_unlock(&lock);
  *offset = address - allocation->address;
  return allocation->buffer.buffer;
}

/// The device is the library's own, so callers have only the host's memory.
int findDevice(const void *pointer) { return -1; }
