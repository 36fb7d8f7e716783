/* Downloads into a folder that other processes may share. */
#ifndef RF_IO_DOWNLOAD_FILE_H
#define RF_IO_DOWNLOAD_FILE_H

#include "io/download/client.h"
#include "io/download/list.h"

/* Makes the folder, and fails if its disk has no room for what it still lacks of the files. */
bool rf_download_check_room(const rf_remote_list *list, const char *folder, rf_error *err);

/* Goes on where any earlier call broke off. The file appears whole, and only once its size and
 * hash, as far as they are known, are right. One that is up to date is left alone; one that differs
 * is replaced only if it is as a download left it. `checking` follows the hashing. */
bool rf_download_file(rf_web *web, const rf_remote_file *file, const char *folder,
                      rf_transfer fetching, rf_transfer checking, rf_error *err);

#endif
