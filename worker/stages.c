#include "worker/stages.h"

#include "base/text.h"
#include "engine/latent.h"
#include "io/image.h"
#include "worker/mp4.h"
#include "worker/still.h"

#include <stdlib.h>

static bool track(void *tracker, rf_phase phase, double done, int total) {
    static const rf_task_phase phases[] = {[RF_PHASE_LOAD] = RF_DOING_LOAD,
                                           [RF_PHASE_TEXT] = RF_DOING_TEXT,
                                           [RF_PHASE_SAMPLE] = RF_DOING_SAMPLE,
                                           [RF_PHASE_DECODE] = RF_DOING_DECODE};
    return rf_tracker_update(tracker, phases[phase], done, total);
}

/* The caller frees the pixels. */
static bool load_first_frame(const char *path, const rf_image_ref *image, rf_picture *picture,
                             rf_error *err) {
    size_t size;
    char *data = rf_image_read(path, &size, err);
    rf_sha256 hash;
    rf_size upright = {0};
    bool ok = data && rf_sha256_bytes(data, size, &hash, err) &&
              (rf_sha256_equal(&hash, &image->sha256) ||
               rf_fail(err, RF_INVALID, "%s has changed since the job was admitted", image->name));
    uint8_t *pixels = ok ? rf_image_decode(data, size, &upright, err) : NULL;
    free(data);
    *picture = (rf_picture){upright.width, upright.height, pixels};
    return pixels || rf_wrap(err, "image");
}

static bool denoise(rf_device *device, const rf_family *family, const rf_settings *settings,
                    const rf_stage_files *files, rf_progress progress, rf_error *err) {
    rf_video_spec spec = RF_VIDEO_SPEC_OF(settings);
    for (size_t i = 0; i < settings->lora_count; i++)
        spec.loras[i] = (rf_lora_spec)RF_LORA_SPEC_OF(&settings->loras[i], files->loras[i]);
    rf_latent latent = {0};
    bool ok = (!settings->image.name ||
               load_first_frame(files->image, &settings->image, &spec.first_frame, err)) &&
              family->denoise(device, &files->model, &spec, progress, &latent, err) &&
              rf_latent_save(&latent, files->latent, err);
    free(spec.first_frame.pixels);
    free(latent.values);
    return ok;
}

static bool decode_into(rf_frame_sink sink, rf_device *device, const rf_family *family,
                        const rf_stage_files *files, rf_progress progress, rf_error *err) {
    rf_latent latent = {0};
    bool ok = rf_latent_load(files->latent, &latent, err) &&
              family->decode(device, &files->model, &latent, progress, sink, err);
    free(latent.values);
    return ok;
}

static bool decode(rf_device *device, const rf_family *family, const rf_settings *settings,
                   const rf_stage_files *files, rf_progress progress, rf_error *err) {
    rf_size size = settings->size;
    if (files->is_still) {
        rf_still still = {files->video, size.width, size.height};
        return decode_into(rf_still_sink(&still), device, family, files, progress, err);
    }
    rf_mp4 *mp4 = rf_mp4_open(files->video, size.width, size.height, settings->fps, err);
    bool ok = mp4 && decode_into(rf_mp4_sink(mp4), device, family, files, progress, err) &&
              rf_mp4_finish(mp4, err);
    rf_mp4_close(mp4);
    return ok;
}

bool rf_stage_run(rf_device *device, const rf_task *task, const rf_stage_files *files,
                  rf_tracker *tracker, rf_error *err) {
    const rf_family *family = rf_family_find(files->family, err);
    rf_progress progress = {track, tracker};
    rf_tracker_update(tracker, RF_DOING_LOAD, 0, 1);
    return family && (task->stage == RF_STAGE_DENOISE ? denoise : decode)(
                         device, family, &task->settings, files, progress, err);
}

rf_worker_report rf_stage_introduce(const rf_device *device, const char *id) {
    const rf_device_info *info = rf_device_describe(device);
    rf_worker_report report = {.software = info->software,
                               .kernels = (rf_kernels)info->tier,
                               .budget_bytes = (int64_t)info->budget_bytes};
    RF_TEXT_SET(report.id, id);
    RF_TEXT_SET(report.device, info->name);
    return report;
}
