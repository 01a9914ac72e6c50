# A shared registry: BENCHSUITE_TOKEN=... docker compose up --build --detach
services:
  registry:
    image: benchsuite:cpu
    build:
      context: .
      dockerfile: images/Dockerfile
    command: [app, --host, 0.0.0.0, --port, "8501"]
    environment:
      BENCHSUITE_TOKEN: ${BENCHSUITE_TOKEN:?choose a long random token for uploads}
    ports:
      - "8501:8501"
    volumes:
      - results:/results
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  results:
