// Loads the checked kernel that the build has embedded, in either of its forms.
#include "load.h"

static const uint8_t NATIVE[] = {
#include "scale.bin.inc"
};
static const uint8_t PORTABLE[] = {
#include "scale.checked.spv.inc"
};

static ze_result_t create(ze_context_handle_t context, ze_device_handle_t device, ze_module_format_t format,
                          const uint8_t *bytes, size_t size, ze_module_handle_t *module)
{
    ze_module_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC, .format = format, .inputSize = size, .pInputModule = bytes};
    return zeModuleCreate(context, device, &description, module, NULL);
}

ze_result_t load_native(ze_context_handle_t context, ze_device_handle_t device, ze_module_handle_t *module)
{
    return create(context, device, ZE_MODULE_FORMAT_NATIVE, NATIVE, sizeof NATIVE, module);
}

ze_result_t load_spirv(ze_context_handle_t context, ze_device_handle_t device, ze_module_handle_t *module)
{
    return create(context, device, ZE_MODULE_FORMAT_IL_SPIRV, PORTABLE, sizeof PORTABLE, module);
}

ze_result_t load_scale(ze_context_handle_t context, ze_device_handle_t device, ze_module_handle_t *module)
{
    if (load_native(context, device, module) == ZE_RESULT_SUCCESS)
        return ZE_RESULT_SUCCESS;
    return load_spirv(context, device, module);
}
