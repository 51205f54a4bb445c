FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends libclang-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package rowback-cli

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /var/lib/rowback rowback
COPY --from=build /src/target/release/rowback /usr/local/bin/rowback
USER rowback
ENV ROWBACK_ARCHIVE=/var/lib/rowback/archive
VOLUME /var/lib/rowback
ENTRYPOINT ["rowback"]
CMD ["--help"]
