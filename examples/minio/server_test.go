//go:build integration

package minio_test

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/remit/remit/internal/tests/conntest"
	tb "github.com/remit/remit/internal/tests/testbed"
)

const (
	accessKey = "remit-tests"
	secretKey = "a/secret+of-the-tests"
)

// startMinIO runs a server with an empty bucket that keeps versions, and gives its URL.
func startMinIO(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	address := listener.Addr().String()
	server := exec.Command("minio", "server", "--quiet", "--address", address, t.TempDir())
	server.Env = []string{"HOME=" + t.TempDir(), "MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + secretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	server.Stdout = t.Output()
	server.Stderr = server.Stdout
	listener.Close()
	if err := server.Start(); err != nil {
		t.Fatalf("%v; `.ci/run install` installs it", err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	b := bucket{t, "http://" + address}
	tb.Eventually(t, "MinIO to start", func() bool {
		response, err := http.Get(b.server + "/minio/health/cluster")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	b.call(http.MethodPut, "", "")
	b.call(http.MethodPut, "?versioning", "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")
	return b.server
}

// bucket reaches MinIO past both Remit and the proxy.
type bucket struct {
	t      *testing.T
	server string
}

func objectPath(key string) string {
	return "/" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key))
}

func (b bucket) call(method, path, body string) string {
	b.t.Helper()
	request, err := http.NewRequest(method, b.server+"/reports"+path, strings.NewReader(body))
	conntest.Must(b.t, err)
	return b.send("s3", request, body)
}

type temporary struct {
	ID     string `xml:"AccessKeyId"`
	Secret string `xml:"SecretAccessKey"`
	Token  string `xml:"SessionToken"`
}

// session gets temporary credentials.
func (b bucket) session() temporary {
	const form = "Action=AssumeRole&Version=2011-06-15"
	request, err := http.NewRequest(http.MethodPost, b.server, strings.NewReader(form))
	conntest.Must(b.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	var answer struct {
		Credentials temporary `xml:"AssumeRoleResult>Credentials"`
	}
	conntest.Must(b.t, xml.Unmarshal([]byte(b.send("sts", request, form)), &answer))
	return answer.Credentials
}

func (b bucket) send(service string, request *http.Request, body string) string {
	b.t.Helper()
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	request.Header.Set("X-Amz-Content-Sha256", hash)
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
	credentials := aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: secretKey}
	conntest.Must(b.t, signer.SignHTTP(b.t.Context(), credentials, request, hash, service, "us-east-1", time.Now()))
	response, err := http.DefaultClient.Do(request)
	conntest.Must(b.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		b.t.Fatalf("%s %s: %s %s %v", request.Method, request.URL, response.Status, answer, err)
	}
	return string(answer)
}

// recorded checks how many writes and deletions MinIO has on record for the keys with a prefix.
func (b bucket) recorded(prefix string, writes, deletions int) {
	b.t.Helper()
	var history struct{ Version, DeleteMarker []struct{ Key string } }
	conntest.Must(b.t, xml.Unmarshal([]byte(b.call(http.MethodGet, "?versions&prefix="+url.QueryEscape(prefix), "")), &history))
	if len(history.Version) != writes || len(history.DeleteMarker) != deletions {
		b.t.Fatalf("MinIO has %+v; want %d versions and %d delete markers", history, writes, deletions)
	}
}
