/* A model of the store as a folder of plain files. */
#ifndef RF_IO_CATALOG_COPY_H
#define RF_IO_CATALOG_COPY_H

#include "io/store.h"
#include "proto/manifest.h"

/* Each file appears only once its hash is checked. One that is there already is checked too, and
 * never replaced. */
bool rf_catalog_copy(rf_store *store, const rf_manifest *manifest, const char *folder,
                     rf_transfer progress, rf_error *err);

#endif
