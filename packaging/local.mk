# The name holds both versions, so that builds for several Open MPIs can share a MODULEPATH.
modulefile = packaging/$(VERSION)-openmpi-$(OMPI_VERSION)
vgsafemoduledir = $(modulefilesdir)/vgsafe
vgsafemodule_DATA = $(modulefile)
$(modulefile): %D%/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) $(foreach name,VERSION OMPI_VERSION prefix bindir libdir \
	  mandir plugindir,-e 's|[@]$(name)@|$($(name))|g') $< >$@
CLEANFILES += $(modulefile)

EXTRA_DIST += %D%/modulefile.in %D%/spack debian/changelog debian/control debian/copyright \
  debian/postrm debian/preinst debian/rules debian/source/format

# Folders that bear vgsafe's name go too, once they are empty.
UNINSTALL_HOOKS += uninstall-own-folders
.PHONY: uninstall-own-folders
uninstall-own-folders: $(filter-out uninstall-own-folders,$(UNINSTALL_HOOKS))
	for folder in "$(pkgdatadir)" "$(pkgincludedir)" "$(pkglibdir)" "$(pkglibexecdir)" \
	  "$(docdir)" "$(libdir)/cmake/vgsafe" "$(vgsafemoduledir)"; do \
	  test ! -d "$(DESTDIR)$$folder" || find "$(DESTDIR)$$folder" -type d -empty -delete; \
	done

dist-hook:
	find "$(distdir)" -name __pycache__ -prune -exec rm -r {} +
