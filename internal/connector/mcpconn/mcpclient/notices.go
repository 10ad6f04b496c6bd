package mcpclient

import (
	"context"
	"encoding/json"
)

// maxNoticeBytes bounds a notice's params. A larger one is dropped.
const maxNoticeBytes = 8 << 10

const (
	methodProgress = "notifications/progress"
	methodLog      = "notifications/message"
)

// Notice is what a server says while it works on a call.
type Notice struct {
	// Log tells a log message from progress.
	Log bool
	// Params is an object, without the progress token.
	Params json.RawMessage
}

// noticeIn reads a notification. token is the id of the request that progress is about.
func noticeIn(m message) (notice Notice, token int64, ok bool) {
	if (m.Method != methodProgress && m.Method != methodLog) || len(m.Params) > maxNoticeBytes {
		return Notice{}, 0, false
	}
	var params map[string]json.RawMessage
	if json.Unmarshal(m.Params, &params) != nil || params == nil {
		return Notice{}, 0, false
	}
	token = number(Raw(params["progressToken"]))
	delete(params, "progressToken")
	return Notice{Log: m.Method == methodLog, Params: encode(params)}, token, true
}

// handle deals with what a server sends unasked, notices aside. It returns the reply to send, or nil.
func (s *Session) handle(m message) *request {
	if m.Method == "notifications/tools/list_changed" {
		s.tools.forget()
	}
	// A request with one of our ids is ours, which the server has logged.
	if m.ID == nil || len(m.ID) > maxNoticeBytes || s.isOurs(number(m.ID)) {
		return nil
	}
	return &request{text: replyTo(m)}
}

// askForLogs sets the level once, since some servers log nothing until then.
func (s *Session) askForLogs(ctx context.Context, by Caller) {
	logsHaveAnOwner := s.options.Lasting || by.Post != nil
	if !s.canLog || !logsHaveAnOwner || s.askedForLogs.Swap(true) {
		return
	}
	ctx, cancel := Optional(ctx)
	defer cancel()
	s.send(ctx, by, s.newRequest("logging/setLevel", member("level", "debug"), nil))
}
