# See docs/deployment.md. Both bases must be of one Debian release.
ARG BUILDER=rust:1.96-bookworm
ARG RUNTIME=debian:bookworm-slim

FROM $BUILDER AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin longhaul

FROM $RUNTIME
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home longhaul \
    && install -d -m 700 -o longhaul /data
COPY --from=build /source/target/release/longhaul /usr/local/bin/
USER longhaul
ENV LONGHAUL_DATA=/data LONGHAUL_LISTEN=0.0.0.0:3000
VOLUME /data
EXPOSE 3000
HEALTHCHECK CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:3000/healthz"]
ENTRYPOINT ["longhaul"]
CMD ["serve"]
