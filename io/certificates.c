#include "io/certificates.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/numbers.h"

static const char *system_file(void) {
    static const char *const usual[] = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt",
                                        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    for (size_t i = 0; i < RF_COUNT(usual); i++)
        if (rf_is_file(usual[i]))
            return usual[i];
    return "";
}

const char *rf_certificates_file(const char *variable) {
    return rf_env_text(variable, rf_env_text("SSL_CERT_FILE", system_file()));
}
