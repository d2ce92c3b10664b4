# One daemon on SQLite. It uses server.yaml and .env from the repository's root.
name: signoff

services:
  signoff:
    build: { context: .., dockerfile: deploy/Dockerfile }
    # Passed as variables, since the container's user cannot read an owner-only file.
    env_file: ../.env
    volumes:
      - ../server.yaml:/signoff/server.yaml:ro
      - data:/signoff/data
    ports: ["127.0.0.1:8417:8417"]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
