# From the repository's root: docker build -f deploy/Dockerfile -t signoff .

FROM rust:1-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo build --release --locked --bin signoff && mkdir -p /home/signoff/data

# Has the C library, CA certificates and time zones, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /build/target/release/signoff /usr/local/bin/signoff
COPY --from=build --chown=65532:65532 /home/signoff /signoff
USER 65532:65532
WORKDIR /signoff
VOLUME /signoff/data
EXPOSE 8417
ENTRYPOINT ["signoff"]
CMD ["serve", "--listen", "0.0.0.0:8417"]
