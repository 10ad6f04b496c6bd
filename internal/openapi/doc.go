// Package openapi drafts a bundle's targets and actions from a Swagger 2.0, OpenAPI 3.0 or 3.1 document.
// It reads no file and no URL, so a reference to another document is never followed.
//
// [Parse] reads a document and names its operations. [Document.Draft] turns some of them into files:
//
//	operation -> parameters, body -> params and call   (request.go, body.go, schema.go)
//	          -> server, security -> target            (server.go, signin.go)
//	          -> its siblings     -> a comment         (hints.go)
//
// A draft keeps four promises:
//
//   - It passes bundle.Check together with the bundle that it joins. An operation that would not is left out, with the reason.
//   - It declares no guarantee, and every write needs an approval. So does a read that an earlier grant covers.
//   - It replaces no file, and takes no name or variable that the bundle uses.
//   - The document's words stay text. They reach YAML through yamltext, and Rego only as names of [A-Za-z0-9_.-].
//
// Real documents break their specification in many small ways. They are therefore read as plain JSON values,
// not into a validated model, and a fault costs only the operations that it touches.
package openapi
