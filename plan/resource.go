package plan

// Resource is a Tilt resource. Its commands are arguments for the tilt-prepare binary.
type Resource struct {
	Name   string   `json:"name"`
	Labels []string `json:"labels,omitempty"`
	// Update runs at the start, and whenever the resource or a watched file changes.
	Update []string `json:"update,omitempty"`
	// Delete is set for a resource in the cluster, and runs on `tilt down`.
	Delete []string `json:"delete,omitempty"`
	// Serve is a long-running command.
	Serve []string `json:"serve,omitempty"`
	// Probe is a whole command line that tells Tilt whether Serve is ready. It is filled in when Tilt loads the plan.
	Probe []string `json:"probe,omitempty"`
	// Digest stands for all else that the commands depend on: Tilt updates the resource when it changes.
	Digest string `json:"digest,omitempty"`
	// Watch lists files and folders, and Ignore holds patterns in the syntax of .dockerignore.
	Watch  []string `json:"watch,omitempty"`
	Ignore []string `json:"ignore,omitempty"`
	// After lists the resources that must be ready before the first update.
	After []string `json:"after,omitempty"`
	// Manual makes updates wait for a click. OnDemand does so for the first one too.
	Manual   bool `json:"manual,omitempty"`
	OnDemand bool `json:"on_demand,omitempty"`
	// WaitForPods makes the resource ready only when its pods are.
	WaitForPods bool `json:"wait_for_pods,omitempty"`
	// Image is built for this resource. One with Delete deploys it.
	Image        *Image        `json:"image,omitempty"`
	PortForwards []PortForward `json:"port_forwards,omitempty"`
	Links        []Link        `json:"links,omitempty"`
	Buttons      []Button      `json:"buttons,omitempty"`
}

// Image is a controller's image, with its live update.
type Image struct {
	Ref        string `json:"ref"`
	Context    string `json:"context"`
	Dockerfile string `json:"dockerfile"`
	// Build is set if the binary builds the image, as for podman. Otherwise Tilt does, with Docker.
	Build []string `json:"build,omitempty"`
	// BuildForKind takes the place of Tilt's build on a kind cluster, for which Tilt would need kind's CLI.
	BuildForKind []string `json:"build_for_kind,omitempty"`
	// A live update copies SyncFrom to SyncTo, and then runs Reload in the container.
	SyncFrom string   `json:"sync_from"`
	SyncTo   string   `json:"sync_to"`
	Reload   []string `json:"reload"`
}

// PortForward forwards a port on loopback to a container's.
type PortForward struct {
	Name      string `json:"name,omitempty"`
	Local     int    `json:"local"`
	Container int    `json:"container"`
}

// Link is a link on a resource's page.
type Link struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// Button is a button on a resource's page.
type Button struct {
	Name    string   `json:"name"`
	Text    string   `json:"text"`
	Icon    string   `json:"icon"`
	Confirm bool     `json:"confirm,omitempty"`
	Command []string `json:"command"`
	Inputs  []Input  `json:"inputs,omitempty"`
}

// Input is a button's text field. The command gets it as the environment variable Name.
type Input struct {
	Name        string `json:"name"`
	Label       string `json:"label"`
	Placeholder string `json:"placeholder,omitempty"`
}
