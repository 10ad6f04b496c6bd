package httpconn

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/connector"
)

// webhookSecret is the credential that signs a request as Standard Webhooks says. Empty adds nothing.
type webhookSecret string

func (w webhookSecret) Present(_ context.Context, use *connector.Use, request connector.Outgoing) error {
	if w == "" {
		return nil
	}
	secret, err := use.Header("webhook_secret", string(w))
	if err != nil {
		return err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) < 24 {
		return errors.New("webhook_secret must be whsec_ and at least 24 random bytes in base64")
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(request.IntentID + "." + timestamp + "." + request.Body))
	request.Header.Set("Webhook-Id", request.IntentID)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return nil
}
