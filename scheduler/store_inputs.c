#include "scheduler/store_inputs.h"

#include "io/catalog.h"
#include "io/image_store.h"

static bool pin_image(void *context, rf_image_ref *image, rf_error *err) {
    rf_store_inputs *inputs = context;
    if (!rf_image_store_pin(inputs->store, image->name, &inputs->last_image, err))
        return false;
    image->sha256 = inputs->last_image.sha256;
    image->size = inputs->last_image.size;
    return true;
}

static bool pin_lora(void *context, rf_lora_use *lora, rf_manifest *manifest, rf_error *err) {
    const rf_store_inputs *inputs = context;
    if (!rf_catalog_check_name(lora->name, err))
        return rf_fail(err, RF_INVALID,
                       "a farm takes a LoRA by the name that `reelfarm model push` gave it, and "
                       "\"%s\" is none",
                       lora->name);
    return rf_catalog_resolve(inputs->store, lora->name, &lora->manifest, err) &&
           rf_catalog_load(inputs->store, &lora->manifest, manifest, err) &&
           (manifest->kind == RF_MANIFEST_LORA ||
            rf_fail(err, RF_INVALID, "%s is a model, not a LoRA", lora->name));
}

rf_inputs rf_inputs_in_store(rf_store_inputs *inputs) {
    return (rf_inputs){pin_image, pin_lora, inputs};
}
