// The ways to load the checked kernel that the build has embedded.
#pragma once

#include <level_zero/ze_api.h>

// The native form loads at once, but only on the device that it was built for.
ze_result_t load_native(ze_context_handle_t context, ze_device_handle_t device, ze_module_handle_t *module);
// The driver compiles the SPIR-V form for any device.
ze_result_t load_spirv(ze_context_handle_t context, ze_device_handle_t device, ze_module_handle_t *module);
// Tries the native form, then the SPIR-V form.
ze_result_t load_scale(ze_context_handle_t context, ze_device_handle_t device, ze_module_handle_t *module);
