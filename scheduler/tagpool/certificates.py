"""The TLS certificates of a pool: its own certificate authority, and a server certificate signed by that."""

import ipaddress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

VALID_FOR = timedelta(days=3650)
CLOCK_TOLERANCE = timedelta(days=1)  # A certificate is valid from this long ago, since machines' clocks differ.

_AUTHORITY_NAME = x509.Name.from_rfc4514_string("CN=tagpool authority")
_SERVER_NAME = x509.Name.from_rfc4514_string("CN=tagpool")


class Certificates(NamedTuple):
    """Two certificates and a key, as PEM text. The authority's key is not kept, so nobody can sign another."""

    authority: str
    server: str
    server_key: str


def issue_certificates(host: str) -> Certificates:
    """A new authority, and a certificate from it for a server that is reached as `host` or on loopback."""
    authority_key = ec.generate_private_key(ec.SECP256R1())
    server_key = ec.generate_private_key(ec.SECP256R1())
    is_authority = x509.BasicConstraints(ca=True, path_length=0)
    host_names = x509.SubjectAlternativeName([_alternative_name(name) for name in {host, "localhost", "127.0.0.1"}])
    server_key_pem = server_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Certificates(
        authority=_certificate(_AUTHORITY_NAME, authority_key.public_key(), is_authority, authority_key),
        server=_certificate(_SERVER_NAME, server_key.public_key(), host_names, authority_key),
        server_key=server_key_pem.decode(),
    )


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _certificate(
    subject: x509.Name,
    public_key: ec.EllipticCurvePublicKey,
    extension: x509.ExtensionType,
    authority_key: ec.EllipticCurvePrivateKey,
) -> str:
    """A certificate for the subject's key, signed by the authority, as PEM text."""
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=_AUTHORITY_NAME,
        subject_name=subject,
        public_key=public_key,
        serial_number=x509.random_serial_number(),
        not_valid_before=now - CLOCK_TOLERANCE,
        not_valid_after=now + VALID_FOR,
    )
    subject_key_id = x509.SubjectKeyIdentifier.from_public_key(public_key)
    authority_key_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())
    builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    builder = builder.add_extension(subject_key_id, critical=False)
    builder = builder.add_extension(authority_key_id, critical=False)
    certificate = builder.sign(authority_key, hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM).decode()
