/* A stand-in for NVIDIA's driver that reports one Tesla T4. It serves as both libcuda.so.1 and
 * libnvidia-ml.so.1. It can list the card and run nothing on it. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define NAME "Tesla T4"
#define MAJOR 7
#define MINOR 5
#define MEMORY_BYTES (15360ULL << 20)
#define UUID_BYTE 0x11
#define UUID "GPU-11111111-1111-1111-1111-111111111111"

enum { SUCCESS = 0, CUDA_ERROR_INVALID_DEVICE = 101, NVML_ERROR_INVALID_ARGUMENT = 2 };

static int answer(int *out, int value) {
    *out = value;
    return SUCCESS;
}

static int answer_text(char *out, size_t size, const char *text) {
    snprintf(out, size, "%s", text);
    return SUCCESS;
}

/* The CUDA driver API. */

int cuInit(unsigned flags) { return SUCCESS; }
int cuDriverGetVersion(int *version) { return answer(version, 13000); }
int cuDeviceGetCount(int *count) { return answer(count, 1); }
int cuDeviceGetName(char *name, int size, int device) { return answer_text(name, size, NAME); }

int cuDeviceGet(int *device, int ordinal) {
    return ordinal == 0 ? answer(device, 0) : CUDA_ERROR_INVALID_DEVICE;
}

int cuDeviceGetPCIBusId(char *id, int size, int device) {
    return answer_text(id, size, "0000:00:04.0");
}

int cuDeviceGetUuid(char uuid[16], int device) {
    memset(uuid, UUID_BYTE, 16);
    return SUCCESS;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = MEMORY_BYTES;
    return SUCCESS;
}

/* The numbers are those of CUdevice_attribute in cuda.h. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
    case 10: return answer(value, 32);   /* warp size */
    case 16: return answer(value, 40);   /* multiprocessors */
    case 75: return answer(value, MAJOR);
    case 76: return answer(value, MINOR);
    default: return answer(value, 1024);
    }
}

int cuGetErrorName(int error, const char **name) {
    *name = "CUDA_ERROR_STUB_LIBRARY";
    return SUCCESS;
}

int cuGetErrorString(int error, const char **text) {
    *text = "the stub driver runs nothing";
    return SUCCESS;
}

/* NVML. */

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlDeviceGetCount_v2(int *count) { return answer(count, 1); }

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    return answer_text(version, size, "580.65.06");
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle) {
    static char card;
    *handle = &card;
    return index == 0 ? SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

int nvmlDeviceGetName(void *handle, char *name, unsigned size) {
    return answer_text(name, size, NAME);
}

int nvmlDeviceGetUUID(void *handle, char *uuid, unsigned size) {
    return answer_text(uuid, size, UUID);
}

int nvmlDeviceGetCudaComputeCapability(void *handle, int *major, int *minor) {
    answer(major, MAJOR);
    return answer(minor, MINOR);
}

/* Total, free and used. */
int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long bytes[3]) {
    bytes[0] = bytes[1] = MEMORY_BYTES;
    bytes[2] = 0;
    return SUCCESS;
}
