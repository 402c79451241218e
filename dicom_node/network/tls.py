"""DICOM TLS: version 1.2 or later, and both sides show a certificate from a trusted authority."""

import ssl

from dicom_node.config import Config, ConfigError, Peer, Tls


def server_context(tls: Tls) -> ssl.SSLContext:
    """The TLS settings of the listener."""
    return _context(ssl.PROTOCOL_TLS_SERVER, tls)


def client_context(tls: Tls) -> ssl.SSLContext:
    """The TLS settings for calling a peer."""
    return _context(ssl.PROTOCOL_TLS_CLIENT, tls)


def web_context(config: Config, peer: Peer) -> ssl.SSLContext:
    """The TLS settings for a peer's URL: as for DICOM with `tls`, and else the peer's or the system's authorities."""
    if peer.tls and config.tls:
        return client_context(config.tls)
    if str(peer.url).startswith("http:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and so it need load nothing
    try:
        return ssl.create_default_context(cafile=peer.trusted)
    except OSError as error:
        raise ConfigError(f"trusted must be a PEM file of certificates: {error}") from None


def _context(protocol: ssl._SSLMethod, tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    # Without a password, even an empty one, OpenSSL would ask for it at the terminal.
    password = tls.key_password.get_secret_value() if tls.key_password else ""
    try:
        context.load_cert_chain(tls.certificate, tls.key, password)
    except OSError as error:
        raise ConfigError(
            f"tls.certificate and tls.key must be a matching pair of PEM files, and tls.key_password right: {error}"
        ) from None
    try:
        context.load_verify_locations(tls.trusted)
    except OSError as error:
        raise ConfigError(f"tls.trusted must be a PEM file of certificates: {error}") from None
    return context
