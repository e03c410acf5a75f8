"""What a security team asks of a file: its SBOM, and an attestation of who published it."""
