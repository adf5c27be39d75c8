// Package workdir names the files in .tiltbuild and in the user's cache, and lists and prunes that cache.
//
// The cache may be a folder with other files, so an entry is known by its place and by what it holds. Listing and
// pruning go through an os.Root, which follows no link out of it.
package workdir
