# The least that installs: SQLite on a volume, and no TLS.
image: { repository: registry.example.com/retake }
tls: { plaintext: true }
