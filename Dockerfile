FROM rust:1.95-bookworm AS build
# libclang is for RocksDB's bindings. No version is pinned, since Debian withdraws one when it ships the next.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends libclang-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
# --workspace gives the feature set that the tests run on.
RUN cargo build --release --locked --workspace --bin rowback

FROM debian:bookworm-slim
# RocksDB needs libstdc++6. No version is pinned, for the same reason as above.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libstdc++6 tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 rowback \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/rowback --shell /usr/sbin/nologin rowback \
    && install --directory --owner rowback --group rowback --mode 700 /var/lib/rowback
COPY --from=build /src/target/release/rowback /usr/local/bin/rowback
# A number that stays the same from build to build, so that a new image can write to an old volume.
USER 10001:10001
# HOME keeps the cache in the volume under any --user.
ENV HOME=/var/lib/rowback
# This puts the default archive in the volume. ROWBACK_ARCHIVE would win over a config file, and demo would fill it.
WORKDIR /var/lib/rowback
VOLUME /var/lib/rowback
# Process 1 gets only the signals that it handles, so without tini Ctrl-C and SIGTERM would not stop a snapshot.
# -s keeps tini from warning where it is not process 1, as under --init.
ENTRYPOINT ["tini", "-s", "--", "rowback"]
CMD ["--help"]
