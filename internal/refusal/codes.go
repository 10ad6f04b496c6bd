package refusal

// Code tells a program why it was refused. Codes are a part of the API, so none is ever renamed.
type Code string

// The codes that do not come from the core. Packages authority, intent and run have the others.
const (
	InvalidRequest Code = "INVALID_REQUEST"
	InvalidParams  Code = "INVALID_PARAMS"
	InvalidBundle  Code = "INVALID_BUNDLE"
	UnknownAction  Code = "UNKNOWN_ACTION"
	CrossOrigin    Code = "CROSS_ORIGIN"

	InvalidToken       Code = "INVALID_TOKEN"
	InvalidCertificate Code = "INVALID_CERTIFICATE"
	InvalidSignature   Code = "INVALID_SIGNATURE"
	IssuerUnavailable  Code = "ISSUER_UNAVAILABLE"
	// CredentialExpired ends a stream. The same call with a renewed credential will work.
	CredentialExpired Code = "CREDENTIAL_EXPIRED"

	IntentNotFound   Code = "INTENT_NOT_FOUND"
	BatchNotFound    Code = "BATCH_NOT_FOUND"
	GrantNotFound    Code = "GRANT_NOT_FOUND"
	TokenNotFound    Code = "TOKEN_NOT_FOUND"
	BundleNotFound   Code = "BUNDLE_NOT_FOUND"
	FreezeNotFound   Code = "FREEZE_NOT_FOUND"
	BreakNotFound    Code = "BREAK_NOT_FOUND"
	RunNotFound      Code = "RUN_NOT_FOUND"
	ArtefactNotFound Code = "ARTEFACT_NOT_FOUND"
	PasskeyNotFound  Code = "PASSKEY_NOT_FOUND"
	ReceiptNotFound  Code = "RECEIPT_NOT_FOUND"
	NoShadow         Code = "NO_SHADOW"

	KeyReused       Code = "IDEMPOTENCY_KEY_REUSED"
	PrincipalExists Code = "PRINCIPAL_EXISTS"

	BundleChanged     Code = "BUNDLE_CHANGED"
	FreezeChanged     Code = "FREEZE_CHANGED"
	NoAdministrator   Code = "NO_ADMINISTRATOR"
	NoInventory       Code = "NO_INVENTORY"
	NoUndo            Code = "NO_UNDO"
	TargetUnavailable Code = "TARGET_UNAVAILABLE"
	// SearchNotReady refuses a search that would leave out the intents of an earlier release.
	SearchNotReady Code = "SEARCH_NOT_READY"
	// LogDamaged refuses to sign or serve a log that the database does not hold whole.
	LogDamaged Code = "LOG_DAMAGED"

	RateLimited     Code = "RATE_LIMITED"
	TooManyAwaiting Code = "TOO_MANY_AWAITING"
	Overloaded      Code = "OVERLOADED"

	Contended           Code = "CONTENDED"
	DatabaseUnavailable Code = "DATABASE_UNAVAILABLE"
	ReplicaOutdated     Code = "REPLICA_OUTDATED"
	RequestTimeout      Code = "REQUEST_TIMEOUT"
	Stopping            Code = "STOPPING"
	Internal            Code = "INTERNAL"
)
