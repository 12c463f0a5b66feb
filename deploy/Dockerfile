# Build from the top of the checkout: docker build -f deploy/Dockerfile -t moorline:TAG .
# deploy/image.sh makes an image of the same files without Docker.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN deploy/programs.sh "$(dpkg --print-architecture)" /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin
USER 65532:65532
CMD ["moorline", "--help"]
