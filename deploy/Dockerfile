# Build from the top of the checkout: docker build -f deploy/Dockerfile -t moorline:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p moorline -p moorline-webhook -p moorline-controller

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/moorline /src/target/release/moorline-webhook /src/target/release/moorline-controller /usr/local/bin/
USER 65532:65532
CMD ["moorline", "--help"]
