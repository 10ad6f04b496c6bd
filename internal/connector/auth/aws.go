package auth

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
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
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
		isS3 := service == "s3"
		if isS3 {
			request.Header.Set("X-Amz-Content-Sha256", hash)
			request.URL.RawPath = asS3Escapes(request.URL.Path)
		}
		// A signer remembers its key by the access key's id alone, and would outlive a rotated secret.
		signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = isS3 })
		return signer.SignHTTP(request.Context(), credentials, request, hash, service, region, time.Now())
	}}, nil
}

// asS3Escapes spells a path as S3 does when it checks a signature: all is escaped but the slashes of a key.
func asS3Escapes(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}
