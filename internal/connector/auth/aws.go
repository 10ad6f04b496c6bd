package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/remit/remit/internal/connector"
)

// AWS signs each request with signature version 4.
type AWS struct {
	Region          string `yaml:"region,required"`
	Service         string `yaml:"service,required"`
	AccessKeyID     string `yaml:"access_key_id,required"`
	SecretAccessKey string `yaml:"secret_access_key,required"`
	SessionToken    string `yaml:"session_token"`
}

func (a *AWS) pass(use *connector.Use) (Pass, error) {
	read := reader{use: use}
	region := read.public("region", a.Region)
	service := read.public("service", a.Service)
	credentials := aws.Credentials{
		AccessKeyID:     read.public("access_key_id", a.AccessKeyID),
		SecretAccessKey: read.secret("secret_access_key", a.SecretAccessKey),
		SessionToken:    read.secret("session_token", a.SessionToken),
	}
	if read.err != nil {
		return Pass{}, fmt.Errorf("auth: %w", read.err)
	}
	return Pass{sign: func(request *http.Request, body string) error {
		return signV4(request, body, credentials, service, region)
	}}, nil
}

var (
	// s3Services sign a path as it is sent. The others escape it once more.
	s3Services = []string{"s3", "s3express", "s3-object-lambda", "s3-outposts"}
	// tracing headers are rewritten by proxies on the way, so they stay unsigned.
	tracing = []string{"Traceparent", "Tracestate", "Baggage"}
	// unambiguous escapes the two characters of a query that servers read in different ways.
	unambiguous = strings.NewReplacer("+", "%20", ";", "%3B")
)

func signV4(request *http.Request, body string, credentials aws.Credentials, service, region string) error {
	request.URL.RawQuery = unambiguous.Replace(request.URL.RawQuery)
	if _, err := url.ParseQuery(request.URL.RawQuery); err != nil {
		return errors.New("auth: the query is not escaped correctly, so it cannot be signed")
	}
	isS3 := slices.Contains(s3Services, service)
	if isS3 {
		request.URL.RawPath = asS3Escapes(request.URL.Path)
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	request.Header.Set("X-Amz-Content-Sha256", hash) // S3 and some others require it

	// The signer sorts the query of what it signs, and the order of a list is part of what was approved.
	signed := request.Clone(request.Context())
	for _, name := range tracing {
		signed.Header.Del(name)
	}
	// A signer remembers its key by the access key's id alone, and would outlive a rotated secret.
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = isS3 })
	err := signer.SignHTTP(request.Context(), credentials, signed, hash, service, region, time.Now())
	maps.Copy(request.Header, signed.Header)
	request.Host = signed.Host // without a default port
	return err
}

// asS3Escapes spells a path as S3 does when it checks a signature: all is escaped but the slashes of a key.
func asS3Escapes(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}
