/* Whom TLS trusts. A library's own default lies where it was installed, which a bundle leaves
 * behind. */
#ifndef RF_IO_CERTIFICATES_H
#define RF_IO_CERTIFICATES_H

/* The file that `variable` names, or else SSL_CERT_FILE's, or else the system's; "" if none. */
const char *rf_certificates_file(const char *variable);

#endif
