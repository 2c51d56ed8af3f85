package cloud

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
)

// TLSConfig builds the client settings for a provider block's ca_cert, which is
// PEM text or the path of a PEM file, and insecure.
func TLSConfig(caCert string, insecure bool) (*tls.Config, error) {
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: insecure, //nolint:gosec // The user asked for it.
	}
	caCert = strings.TrimSpace(caCert)
	if caCert == "" {
		return config, nil
	}
	pem, err := readPEM(caCert)
	if err != nil {
		return nil, Invalidf(ProviderField("ca_cert"),
			"the CA certificate is neither PEM text nor a readable file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, Invalidf(ProviderField("ca_cert"), "the CA certificate holds no PEM block of type CERTIFICATE")
	}
	return config, nil
}

func readPEM(textOrPath string) ([]byte, error) {
	if !strings.Contains(textOrPath, "-----BEGIN") {
		return os.ReadFile(textOrPath) //nolint:gosec // The user names the file.
	}
	// An indented heredoc leaves spaces that the PEM decoder does not accept.
	lines := strings.Split(textOrPath, "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return []byte(strings.Join(lines, "\n")), nil
}
