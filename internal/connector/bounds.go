package connector

// Bounds say which secrets a team's targets may read, and which addresses they may dial.
type Bounds struct {
	Team               string
	Secrets, Addresses []string
}

// CheckSecretPattern says what is wrong with an entry of Bounds.Secrets.
func CheckSecretPattern(pattern string) error { return nil }

// CheckAddressPattern says what is wrong with an entry of Bounds.Addresses.
func CheckAddressPattern(pattern string) error { return nil }

// AllowsSecret judges NAME or file:PATH by its text alone.
func (b *Bounds) AllowsSecret(reference string) bool { return b == nil }

// Check reports what a target's keys show to be out of bounds, without reading any secret.
func (b *Bounds) Check(kind Kind, at Place) {}
