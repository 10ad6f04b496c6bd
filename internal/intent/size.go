package intent

// Size counts the bytes of the parts of an intent that can be large.
func (in *Intent) Size() int {
	return len(in.Content) + in.UnreadBytes + len(in.Result) + len(in.Reply)
}
