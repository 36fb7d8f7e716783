/* A batch's results as CSV, in which a spreadsheet finds no formula and rounds no seed.
 */
#ifndef RF_CLI_RESULTS_SHEET_H
#define RF_CLI_RESULTS_SHEET_H

#include "proto/job.h"

#include <stdio.h>

void rf_results_sheet_begin(FILE *out);
/* `file` is the name of its MP4, or "" and then `note` says why. */
void rf_results_sheet_add(FILE *out, const rf_job *job, const char *file, const char *note);

#endif
