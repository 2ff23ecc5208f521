<?xml version="1.0" encoding="UTF-8"?>
<!--
  Write a label's prose as one string, with a mark wherever its structure changes.
  XML cannot contain a control character, so each mark of marks.py is written as U+10FF80 plus its byte.
-->
<!DOCTYPE xsl:stylesheet [
  <!ENTITY SUP "&#x10FF81;">
  <!ENTITY SUP_END "&#x10FF82;">
  <!ENTITY STYLE_BOUNDARY "&#x10FF83;">
  <!ENTITY LINE_BREAK "&#x10FF84;">
  <!ENTITY CELL_END "&#x10FF85;">
  <!ENTITY SPAN "&#x10FF86;">
  <!ENTITY THEAD "&#x10FF87;">
  <!ENTITY TBODY "&#x10FF88;">
  <!ENTITY TFOOT "&#x10FF8B;">
  <!ENTITY BOLD_ROW "&#x10FF8C;">
  <!ENTITY SECTION "&#x10FF8F;">
  <!ENTITY TITLE "&#x10FF90;">
  <!ENTITY SECTION_END "&#x10FF94;">
  <!ENTITY PARAGRAPH "&#x10FF95;">
  <!ENTITY LIST "&#x10FF96;">
  <!ENTITY LIST_END "&#x10FF97;">
  <!ENTITY TABLE "&#x10FF98;">
  <!ENTITY TABLE_END "&#x10FF99;">
  <!ENTITY CAPTION "&#x10FF9A;">
  <!ENTITY ROW "&#x10FF9B;">
]>
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:v3="urn:hl7-org:v3">
  <xsl:output method="text" encoding="UTF-8"/>

  <xsl:template match="/">
    <xsl:apply-templates mode="section" select="v3:document/v3:component/v3:structuredBody/v3:component/v3:section"/>
  </xsl:template>

  <!-- Highlights (excerpt) repeat the body, except Recent Major Changes. products.py reads each subject. -->
  <xsl:template mode="section" match="v3:section">&SECTION;<xsl:value-of select="v3:code/@code"/>&TITLE;<xsl:apply-templates
    select="v3:title"/>&PARAGRAPH;<xsl:apply-templates select="v3:text"/><xsl:apply-templates
    mode="section" select="v3:excerpt | v3:component/v3:section"/>&SECTION_END;</xsl:template>
  <xsl:template mode="section" match="v3:excerpt"><xsl:if test="../v3:code/@code = '43683-2'"
    >&PARAGRAPH;<xsl:apply-templates select="v3:highlight/v3:text"/></xsl:if></xsl:template>

  <xsl:template match="v3:text/v3:paragraph">&PARAGRAPH;<xsl:apply-templates/>&PARAGRAPH;</xsl:template>
  <xsl:template match="v3:list">&LIST;<xsl:apply-templates/>&LIST_END;</xsl:template>
  <xsl:template match="v3:item">&PARAGRAPH;<xsl:apply-templates/></xsl:template>
  <xsl:template match="v3:list/v3:caption">&CAPTION;<xsl:apply-templates/></xsl:template>

  <!-- The modes restrict the marks of rows and cells to the outermost table. -->
  <xsl:template match="v3:table">&TABLE;<xsl:apply-templates mode="table"/>&TABLE_END;</xsl:template>
  <xsl:template mode="table" match="v3:caption">&CAPTION;<xsl:apply-templates/></xsl:template>
  <xsl:template mode="table" match="v3:thead">&THEAD;<xsl:apply-templates mode="table"/>&TBODY;</xsl:template>
  <xsl:template mode="table" match="v3:tbody">&TBODY;<xsl:apply-templates mode="table"/></xsl:template>
  <xsl:template mode="table" match="v3:tfoot">&TFOOT;<xsl:apply-templates mode="table"/>&TBODY;</xsl:template>
  <!-- A bold row under a spanning row, near the top, may be a header that the markup does not declare. -->
  <xsl:template mode="table" match="v3:tr">&ROW;<xsl:if
    test="position() &lt; 9 and preceding-sibling::*[1]/*[1]/@colspan > 1
          and not(*[not(.//v3:content[contains(@styleCode, 'bold')])][normalize-space()])"
    >&BOLD_ROW;</xsl:if><xsl:apply-templates mode="row"/></xsl:template>
  <xsl:template mode="table" match="v3:col"/>
  <xsl:template mode="table" match="*"><xsl:apply-templates select="."/></xsl:template>
  <xsl:template mode="row" match="*"><xsl:apply-templates/>&CELL_END;</xsl:template>
  <xsl:template mode="row" match="v3:th | v3:td[@colspan | @rowspan]"><xsl:apply-templates/>&SPAN;<xsl:value-of
    select="concat(number(@colspan), ',', number(@rowspan), ',', local-name())"/>&CELL_END;</xsl:template>

  <!-- Nothing within a table, a footnote or a title starts a new passage. -->
  <xsl:template priority="1" match="v3:table//v3:item | v3:footnote//v3:item | v3:title//v3:item"
    >&LINE_BREAK;• <xsl:apply-templates/></xsl:template>
  <xsl:template priority="1" match="v3:table//v3:list | v3:footnote//v3:list | v3:title//v3:list
                                  | v3:table//v3:table | v3:footnote//v3:table | v3:title//v3:table
                                  | v3:table//v3:caption | v3:footnote//v3:caption | v3:title//v3:caption
                                  | v3:tr"
    >&LINE_BREAK;<xsl:apply-templates/>&LINE_BREAK;</xsl:template>
  <xsl:template match="v3:td | v3:th">
    <xsl:apply-templates/>
    <xsl:choose>
      <xsl:when test="following-sibling::*[1]">; </xsl:when>
      <xsl:otherwise>&LINE_BREAK;</xsl:otherwise>
    </xsl:choose>
  </xsl:template>
  <xsl:template match="v3:paragraph">&LINE_BREAK;<xsl:apply-templates/>&LINE_BREAK;</xsl:template>
  <xsl:template match="v3:caption | v3:renderMultiMedia | v3:footnoteRef"
    ><xsl:text> </xsl:text><xsl:apply-templates/><xsl:text> </xsl:text></xsl:template>

  <!-- An item's caption of one character is its bullet. -->
  <xsl:template priority="2" match="v3:item/v3:caption">
    <xsl:if test="string-length(normalize-space()) > 1"><xsl:apply-templates/><xsl:text> </xsl:text></xsl:if>
  </xsl:template>

  <xsl:template match="v3:br">&LINE_BREAK;</xsl:template>
  <xsl:template match="v3:footnote"> [<xsl:apply-templates/>] </xsl:template>
  <xsl:template match="v3:content | v3:linkHtml">&STYLE_BOUNDARY;<xsl:apply-templates/>&STYLE_BOUNDARY;</xsl:template>
  <xsl:template match="v3:sub"><xsl:apply-templates/>&STYLE_BOUNDARY;</xsl:template>
  <xsl:template match="v3:sup">&SUP;<xsl:choose>
    <xsl:when test=".//v3:br"><xsl:apply-templates/></xsl:when>
    <xsl:otherwise><xsl:value-of select="normalize-space()"/></xsl:otherwise>
  </xsl:choose>&SUP_END;</xsl:template>
</xsl:stylesheet>
