/* The parts of an http or https URL that downloading goes by. */
#ifndef RF_IO_DOWNLOAD_URL_H
#define RF_IO_DOWNLOAD_URL_H

#include "base/error.h"

typedef struct {
    char origin[320]; /* scheme://host:port. Fit to show: no password, and no signed query */
    char path[1024];  /* decoded; begins with '/' */
    bool secure, loopback;
} rf_url;

bool rf_url_parse(const char *text, rf_url *url, rf_error *err);
bool rf_url_same_origin(const rf_url *a, const rf_url *b);

#endif
