package objects

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// This file reads the AWS_* variables.

// variable returns the first of the variables that has a value.
func variable(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, strings.TrimSpace(os.Getenv(name)))
	}
	return value
}

// endpoint returns the service's host, and says in opts how to reach it.
func endpoint(opts *minio.Options) (host string, err error) {
	address := variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
	u, err := url.Parse(cmp.Or(address, "https://s3.amazonaws.com"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return "", errors.New("AWS_ENDPOINT_URL must be a service's address and nothing more, such as https://s3.example.com")
	}
	opts.Secure = u.Scheme == "https"
	return u.Host, nil
}

func transport() (*http.Transport, error) {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.ResponseHeaderTimeout, t.MaxIdleConnsPerHost, t.DisableCompression = answerTimeout, deleteWidth, true
	if file := variable("AWS_CA_BUNDLE"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		t.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !t.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("AWS_CA_BUNDLE must name a file of PEM certificates")
		}
	}
	return t, nil
}

// keys picks the one source that the variables ask for. Nothing is tried by default, so
// that a machine's metadata service is never asked unless the operator has said so.
func keys() (credentials.Provider, error) {
	id, secret := variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")
	switch {
	case id != "" && secret != "":
		return &credentials.Static{Value: credentials.Value{
			AccessKeyID: id, SecretAccessKey: secret, SessionToken: variable("AWS_SESSION_TOKEN"), SignerType: credentials.SignatureV4,
		}}, nil
	case id != "" || secret != "":
		return nil, errors.New("the replica needs both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and one is not set")
	case variable("AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE") != "":
		return &profile{}, nil
	case variable("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return &credentials.IAM{}, nil
	case strings.EqualFold(variable("AWS_EC2_METADATA_DISABLED"), "false"):
		return &credentials.IAM{Endpoint: variable("AWS_EC2_METADATA_SERVICE_ENDPOINT")}, nil
	}
	return nil, errors.New("the replica has no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, " +
		"or AWS_EC2_METADATA_DISABLED=false to use this machine's role")
}

// profile withholds the library's errors, which quote a faulty line of the file, and so perhaps a key.
type profile struct{ credentials.FileAWSCredentials }

func (p *profile) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := p.FileAWSCredentials.RetrieveWithCredContext(cc)
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		err = errors.New("the replica's profile gives no keys; check AWS_PROFILE, that each line of its file is NAME = VALUE, and that a login has not expired")
	}
	return value, err
}

// secretValues are the keys, and what leads to keys.
func secretValues() (values []string) {
	for _, name := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		if value := variable(name); value != "" {
			values = append(values, value)
		}
	}
	return values
}
