"""A pool's own certificate authority, used once and then thrown away."""

import ipaddress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LIFE = timedelta(days=3650)


class Certificates(NamedTuple):
    """In PEM. The authority's key is not among them, so nobody can sign another certificate."""

    authority: str
    server: str
    key: str


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def issue(host: str) -> Certificates:
    signer, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer, now = x509.Name.from_rfc4514_string("CN=tagpool authority"), datetime.now(UTC)

    def certificate(subject: x509.Name, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> str:
        start = now - timedelta(days=1)  # Clocks differ.
        builder = x509.CertificateBuilder(
            issuer, subject, owner.public_key(), x509.random_serial_number(), start, now + LIFE
        )
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(owner.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()

    names = x509.SubjectAlternativeName(map(_alternative_name, {host, "localhost", "127.0.0.1"}))
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Certificates(
        authority=certificate(issuer, signer, x509.BasicConstraints(ca=True, path_length=0)),
        server=certificate(x509.Name.from_rfc4514_string("CN=tagpool"), key, names),
        key=pem.decode(),
    )
