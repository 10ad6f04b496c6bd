package httpconn

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/connector"
)

// sign adds the headers of Standard Webhooks, if the target has a secret for them.
func (c *httpConnector) sign(use *connector.Use, header http.Header, id, body string) error {
	if c.target.HTTP.WebhookSecret == "" {
		return nil
	}
	secret, err := use.Header("webhook_secret", c.target.HTTP.WebhookSecret)
	if err != nil {
		return err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) < 24 {
		return errors.New("webhook_secret must be whsec_ and at least 24 random bytes in base64")
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "." + body))
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return nil
}
