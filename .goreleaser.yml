# The Terraform Registry finds a release's files by these exact names.
version: 2
project_name: terraform-provider-zoned

builds:
  - &build
    id: linux-amd64
    targets: [linux_amd64]
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    # HCP Terraform's workers cannot be relied on to have a C library.
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: others
    targets: [linux_arm64, linux_arm_6, darwin_amd64, darwin_arm64, windows_amd64]
    # Each platform compiles the EC2 SDK again, which takes minutes.
    skip: "{{ .IsSnapshot }}"

archives:
  - formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE]

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  algorithm: sha256
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

# The registry takes a detached, binary signature by an RSA or DSA key.
signs:
  - artifacts: checksum
    stdin: '{{ envOrDefault "GPG_PASSPHRASE" "" }}'
    args:
      - --batch
      - --pinentry-mode=loopback
      - --passphrase-fd=0
      - --local-user={{ .Env.GPG_FINGERPRINT }}
      - --no-armor
      - --output=${signature}
      - --detach-sign
      - ${artifact}

release:
  # Named here so that a clone with no remote passes "goreleaser check".
  github:
    owner: '{{ envOrDefault "GITHUB_REPOSITORY_OWNER" "zoned" }}'
    name: terraform-provider-zoned
  extra_files: *manifest

# The CLIs pass over a version with a suffix unless the configuration names it.
snapshot:
  version_template: "{{ .Env.VERSION }}"
