/* A service's HTTP listener, on a thread of its own. It answers /healthz. */
#ifndef RF_IO_HTTP_H
#define RF_IO_HTTP_H

#include "base/error.h"

typedef struct rf_http rf_http;

/* `address` is host:port. The service counts as starting until rf_http_set_health. */
rf_http *rf_http_open(const char *address, rf_error *err);
/* `problem` is NULL while all is well. Any thread may call. Accepts a NULL listener. */
void rf_http_set_health(rf_http *http, const char *problem);
/* Likewise says that all is well, and what the service is doing. */
void rf_http_set_role(rf_http *http, const char *role);
/* Accepts NULL. */
void rf_http_close(rf_http *http);

#endif
