# Publishes a release for each version tag. It needs two secrets: GPG_PRIVATE_KEY, the
# armoured RSA key whose public half the registry has, and its GPG_PASSPHRASE.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  # A published version cannot be mended, since users record its checksums.
  test:
    uses: ./.github/workflows/test.yml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Take the notes from the changelog
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { on = $2 == version && !/unreleased/; next } on' CHANGELOG.md >"$RUNNER_TEMP/notes.md"
          if [[ ! -s $RUNNER_TEMP/notes.md ]]; then
            echo "CHANGELOG.md has no entry for $GITHUB_REF_NAME, or still calls it unreleased."
            exit 1
          fi
      - name: Import the signing key
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
        run: |
          gpg --batch --import <<<"$GPG_PRIVATE_KEY"
          gpg --list-secret-keys --with-colons | awk -F: '$1 == "fpr" { print "GPG_FINGERPRINT=" $10; exit }' >>"$GITHUB_ENV"
      - name: Build, sign and publish
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          goreleaser=$(scripts/tool goreleaser)
          "$goreleaser" release --clean --parallelism 2 --timeout 100m --release-notes "$RUNNER_TEMP/notes.md"
