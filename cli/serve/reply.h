/* HTTP responses, all with the headers that keep a browser from misusing them. */
#pragma once

#include "common/base/error.h"

#include <microhttpd.h>

/* Takes over the descriptor. */
enum MHD_Result reply_file(struct MHD_Connection *connection, int *fd, const char *content_type);
enum MHD_Result reply_refusal(struct MHD_Connection *connection, unsigned status, const char *why);
/* The same, with the status that suits the error. The server's own failures are logged. */
enum MHD_Result reply_error(struct MHD_Connection *connection, const struct error *err);
