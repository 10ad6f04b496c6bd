package memory

// MaxPage is the size in bytes at which a page of a list ends, which keeps it inside a gRPC client's default limit.
const MaxPage = MiB

// AnswerCost is what stored bytes take on their way to a caller: they are held as stored, opened, and encoded.
func AnswerCost(size int) int { return 4 * size }
