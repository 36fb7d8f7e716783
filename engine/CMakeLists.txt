add_subdirectory(gpu)
add_subdirectory(text)
add_subdirectory(weights)

add_library(rf_engine STATIC
    family.c
    ops/attention.c
    ops/census.c
    ops/change.c
    ops/dispatch.c
    ops/elements.c
    ops/layer.c
    ops/loader.c
    ops/paste.c
    ops/product.c
    ops/resample.c
    ops/rows.c
    ops/stored.c
    ops/tensor.c
    picture.c
    sample/noise.c
    sample/sampler.c
    sample/schedule.c
    wan/clip.c
    wan/clip_measure.c
    wan/course.c
    wan/decode.c
    wan/denoise.c
    wan/denoiser.c
    wan/dimensions.c
    wan/dit.c
    wan/dit_measure.c
    wan/dit_weights.c
    wan/file_names.c
    wan/first_frame.c
    wan/first_frame_size.c
    wan/inspect.c
    wan/inventory.c
    wan/lora.c
    wan/lora_detect.c
    wan/lora_file.c
    wan/lora_key.c
    wan/model.c
    wan/names.c
    wan/network.c
    wan/parts_companions.c
    wan/parts_dits.c
    wan/parts_tokenizer.c
    wan/plan.c
    wan/positions.c
    wan/recipe.c
    wan/report.c
    wan/search.c
    wan/umt5.c
    wan/umt5_measure.c
    wan/vae.c
    wan/vae_blocks.c
    wan/vae_encoder.c
    wan/vae_measure.c
    wan/vae_statistics.c
    wan/vetting.c
    wan/wan.c
)
target_link_libraries(rf_engine PUBLIC rf_gpu rf_text rf_weights)

add_library(rf_reference STATIC ops/reference.c ops/reference_resample.c ops/reference_stored.c)
target_link_libraries(rf_reference PUBLIC rf_weights)
