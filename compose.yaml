# See docs/container.md.
services:
  mailfilter:
    build:
      context: .
      dockerfile: Containerfile
    restart: unless-stopped
    stop_grace_period: 90s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes: ["data:/data"]

volumes:
  data:
