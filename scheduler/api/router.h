/* Finds a call's route, has it guarded, and turns its failure into a reply. */
#ifndef RF_SCHEDULER_API_ROUTER_H
#define RF_SCHEDULER_API_ROUTER_H

#include "scheduler/api/call.h"

rf_http_handler rf_router_handler(rf_api *api);

#endif
