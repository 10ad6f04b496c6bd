package console

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console/schemaform"
)

// versionField holds the version of the task that the form was made for.
const versionField = "version"

// sendKey is the same for a form that is sent again, from any tab and to any replica, and differs for any other.
func sendKey(form url.Values) string {
	pressed := form.Get(pressedField)
	said := answersIn(form)
	// These send no answers, and a second one from another tab must not use up a second try.
	if pressed == pressedAbstain || pressed == pressedFailed {
		clear(said)
	}
	said.Set(pressedField, pressed)
	said.Set(versionField, form.Get(versionField))
	digest := sha256.Sum256([]byte(said.Encode()))
	return fmt.Sprintf("console-%x", digest[:16])
}

func (c *console) sendTask(v *visit) (string, error) {
	if v.PostForm.Has(schemaform.AddRow) {
		return "", c.askIfCurrent(v)
	}
	key := sendKey(v.PostForm)
	confirmation := withQuery(taskPath(v.PathValue("id"), v.PathValue("task"), v.URL.Query().Get("slot")), sentKey, key)
	refusal := c.sendOnce(v, key)
	if refusal == nil {
		return confirmation, nil
	}
	// The reply may have been lost, or the other half of a double click may have got there first.
	now, err := c.reviewTask(v, key)
	switch {
	case now.GetAdmitted() != nil:
		return confirmation, nil
	case status.Code(err) == codes.ResourceExhausted || slices.Contains(mayHaveActed, status.Code(err)):
		// Whatever became of this request, an earlier one with the same form may have been admitted.
		return "", status.Error(codes.Unavailable, "Remit is not answering; sending the same form again is safe, and counts once")
	}
	return "", refusal
}

// askIfCurrent draws the form again. That must not move an answer on to inputs that its author has not seen.
func (c *console) askIfCurrent(v *visit) error {
	d, err := c.loadTask(v, "")
	if err != nil {
		return err
	}
	if err := d.checkVersion(v.PostFormValue(versionField)); err != nil {
		return err
	}
	return errAsk
}

func (c *console) sendOnce(v *visit, key string) error {
	d, err := c.loadTask(v, key)
	if err != nil || d.GetAdmitted() != nil {
		return err
	}
	if err := d.checkVersion(v.PostFormValue(versionField)); err != nil {
		return err
	}
	filled := d.Form.Fill(v.PostForm)
	switch {
	case len(filled.Wrong) > 0:
		return invalid("the form needs correcting")
	case filled.err != nil:
		return filled.err
	case len(filled.items) == 0 && v.PostFormValue(pressedField) == pressedWave:
		return invalid("there is no slot to hand out; fill one in")
	case len(filled.items) == 0:
		return invalid("the form did not say what to do; press one of its buttons")
	}
	_, err = c.exchange.Send(v.Context(), &remitv1.SendRequest{
		Run: d.Run, Task: d.GetStatus().GetTask(), Basis: d.Gathered.GetHandle(), IdempotencyKey: key, Items: filled.items,
	})
	return err
}

// checkVersion refuses a form that was made for another try or for other inputs.
func (d taskData) checkVersion(shown string) error {
	_, shownInputs, _ := strings.Cut(shown, "-")
	_, inputs, _ := strings.Cut(d.Version(), "-")
	switch {
	case d.Closed() != "":
		return conflict("this answer came too late")
	case d.Form == nil:
		return invalid("this task is an effect, whose result Remit records by itself")
	case shownInputs == "":
		return invalid("the form does not say which version of the task it is for; load the page, and send it from there")
	case shownInputs != inputs:
		return conflict("the inputs were replaced after you opened the page; read the new ones below, and send again if your answer still holds")
	case shown != d.Version():
		return conflict("that try has ended, by its deadline or a failure, and another has begun; send again if your answer still holds")
	}
	return nil
}
